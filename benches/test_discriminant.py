import glassfit as gf
import simulated


def test_discriminant_analysis(timed, linear_table):
    X, y = linear_table(500_000, 50)
    timed(gf.LinearDiscriminantAnalysis().fit, X, simulated.in_classes(y, 4))
