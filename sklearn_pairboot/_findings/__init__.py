"""From a finished run, frozen or refitted, to its tables, diagnostics and result."""
