"""Every option, declared once. The command line reads these, so they import neither numpy nor torch."""
