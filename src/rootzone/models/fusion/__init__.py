"""The networks of the substrate and overgrowth papers, in which a snapshot meets a history."""
