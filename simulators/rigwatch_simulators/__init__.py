"""A rig without hardware: machine physics, an FC 302 Modbus server and an NI gRPC device."""
