"""Results to alarms: rules, baselines and notifications."""
