select overlay_id, reason from stored.held_overlays
