from fastuml._linear.outliers import without_outliers as without_outliers  # TRANSITIONAL
