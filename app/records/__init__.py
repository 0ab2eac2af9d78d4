"""What goes into a patient's record: plain words, PDF, FHIR, Phenopacket and CSV. No database, no HTTP."""
