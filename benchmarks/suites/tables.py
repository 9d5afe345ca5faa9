"""`TableEncoder` on long tables, wide tables and single rows."""

from benchmarks.peers.tables import mixed_frame
from fastuml.preprocessing import TableEncoder

SHAPES = {"long": (200_000, 12), "wide": (1000, 20_000)}


class Encoding:
    params = list(SHAPES)
    param_names = ["shape"]

    def setup(self, shape):
        self.X = mixed_frame(*SHAPES[shape])
        self.encoder = TableEncoder().fit(self.X)
        self.row, self.record = self.X[:1], self.X.iloc[0].to_dict()

    def time_fit_transform(self, shape):
        TableEncoder().fit_transform(self.X)

    def peakmem_fit_transform(self, shape):
        TableEncoder().fit_transform(self.X)

    def time_one_row_frame(self, shape):
        self.encoder.transform(self.row)

    def time_one_record(self, shape):
        self.encoder.transform(self.record)
