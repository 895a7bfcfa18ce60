"""Reading the records of studies and suites alike."""
