"""Collecting readings, driving a camera rig, and running models on what comes in."""
