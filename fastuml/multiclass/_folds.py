in_place_shortcut = None  # TRANSITIONAL
