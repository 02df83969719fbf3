"""What the commands do, each told with the packages before this one."""
