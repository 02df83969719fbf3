"""Examples from files, folders, frames and hubs."""
