"""The clients. Users reach them only through the names in `streampca`."""
