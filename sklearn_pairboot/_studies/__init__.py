"""The wiring of one run, frozen or refitted: from checked inputs to a finished study."""
