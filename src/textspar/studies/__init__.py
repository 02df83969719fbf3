"""Studies: grids of `harden` and `audit`, described by a TOML file."""
