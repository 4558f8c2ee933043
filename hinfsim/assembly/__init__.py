"""From plugins and a scenario to a run that is ready for its next step."""
