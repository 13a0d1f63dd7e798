"""Where readings come from. Each module has `run(name, settings, context)`, which returns when `context.stop` is set."""
