"""The protocol between the hub and tabrelay's other processes."""
