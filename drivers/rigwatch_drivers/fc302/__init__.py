"""The Danfoss VLT AutomationDrive FC 302 over Modbus."""
