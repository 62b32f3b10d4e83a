"""An FC 302 at the level of its Modbus registers. It shares no constant with the driver."""
