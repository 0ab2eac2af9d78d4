"""Why a face scored as it did: maps, regions, measurements, phenotype terms, meshes and pictures."""
