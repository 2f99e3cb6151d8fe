"""One function per command. Each loads settings, calls the layers below and returns what happened."""
