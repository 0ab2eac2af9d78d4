"""Why a face scored as it did: its maps and regions."""
