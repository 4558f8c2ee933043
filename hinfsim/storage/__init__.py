"""Scenario files and run folders, as tables and bytes."""
