"""The conditional normalising flows of Bannister et al. 2022."""
