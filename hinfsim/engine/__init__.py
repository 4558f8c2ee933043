"""The four interfaces, the run, and the loop. Nothing here touches a file."""
