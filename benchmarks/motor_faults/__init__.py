"""The fault campaign with the motor turning. docs/safety.md gives the method."""
