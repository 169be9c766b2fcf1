"""From a folder of videos to a recogniser."""
