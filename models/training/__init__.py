"""From a cohort of scans to a bundle, and its evaluation."""
