from overlays where overlay_id = $id
