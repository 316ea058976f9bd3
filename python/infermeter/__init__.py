"""The Python side of infermeter."""
