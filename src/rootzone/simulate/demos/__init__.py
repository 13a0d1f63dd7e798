"""The data and studies of `rootzone demo`. Each module has `write(folder)`."""
