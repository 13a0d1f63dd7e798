"""Everything that imports torch. Other modules import these inside the functions that train."""
