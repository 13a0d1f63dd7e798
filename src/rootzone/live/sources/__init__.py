"""Where readings come from. Each has `run(name, settings, context)`, which returns when `context.stop` is set."""
