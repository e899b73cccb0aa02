"""Ready study files. Each runs by its name, without `.toml`."""
