"""An area is an ongoing concern. Its custodian is an automation whose plan names the area."""
