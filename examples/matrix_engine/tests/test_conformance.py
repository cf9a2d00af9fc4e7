from npuc.testing import BackendConformance


class TestMatrixEngine(BackendConformance):
    backend = "matrix"
    target = "matrix-demo"
