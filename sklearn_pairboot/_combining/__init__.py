"""From the results of several studies to one."""
