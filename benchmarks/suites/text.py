from sklearn.pipeline import make_pipeline

from benchmarks import corpora, datasets
from fastuml.naive_bayes import MultinomialNB
from fastuml.text import BagOfWords


class Counting:
    params = [["ascii", "french, decomposed", "russian", "tamil"], [1, 2]]
    param_names = ["script", "longest_ngram"]

    def setup(self, script, longest):
        self.documents = corpora.documents(5000, 100, script)
        self.learned = BagOfWords(ngram_range=(1, longest)).fit(self.documents)
        self.hashed = BagOfWords(ngram_range=(1, longest), n_buckets=2**20)

    def time_fit_transform(self, script, longest):
        self.learned.fit_transform(self.documents)

    def peakmem_fit_transform(self, script, longest):
        self.learned.fit_transform(self.documents)

    def time_transform(self, script, longest):
        self.learned.transform(self.documents)

    def time_hash(self, script, longest):
        self.hashed.transform(self.documents)


class TextToTopic:
    params = [datasets.TEXT_SETS]
    param_names = ["data"]

    def setup(self, name):
        self.split = datasets.text(name)
        self.model = make_pipeline(BagOfWords(), MultinomialNB(alpha=0.1))
        self.model.fit(self.split.X, self.split.y)

    def time_fit_and_predict(self, name):
        self.model.fit(self.split.X, self.split.y).predict(self.split.X_test)

    def time_one_document(self, name):
        self.model.predict(self.split.X_test[:1])

    def track_accuracy(self, name):
        return self.model.score(self.split.X_test, self.split.y_test)


class CharacterNgrams:
    params = [["ascii", "russian"], ["char_wb", "char"]]
    param_names = ["script", "analyzer"]

    def setup(self, script, analyzer):
        self.documents = corpora.documents(5000, 20, script)
        self.model = BagOfWords(analyzer=analyzer, ngram_range=(2, 4))

    def time_fit_transform(self, script, analyzer):
        self.model.fit_transform(self.documents)

    def peakmem_fit_transform(self, script, analyzer):
        self.model.fit_transform(self.documents)
