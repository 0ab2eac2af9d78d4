"""Tells skin, however odd, from what hides it or stands in for it."""
