"""Matrix Market and .npz files, as covariances, precisions and vectors."""

import gzip
import json
import math

import numpy as np
import pytest
from scipy import io, sparse

from gpexp.cli import main
from gpexp.io.matrices import read_matrix

Q = np.array([[2, -1, 0], [-1, 2.5, -0.5], [0, -0.5, 1]])
HEAD = "%%MatrixMarket matrix coordinate real symmetric\n"
BODY = "3 3 5\n1 1 2\n2 1 -1\n2 2 2.5\n3 2 -0.5\n3 3 1\n"


def written(text, encoding="utf-8"):
    return lambda path: path.write_bytes(text.encode(encoding))


def matrix_in(path, **options):
    values = read_matrix(path, 10, **options).values
    return values.toarray() if sparse.issparse(values) else values


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("q.mtx", lambda path: io.mmwrite(path, sparse.coo_array(Q))),
        ("q.mtx", lambda path: io.mmwrite(path, sparse.coo_array(Q), symmetry="general")),
        ("q.mtx", lambda path: io.mmwrite(path, Q)),
        ("q.mtx", lambda path: io.mmwrite(path, Q, symmetry="general")),
        ("Q.MTX.GZ", lambda path: path.write_bytes(gzip.compress((HEAD + BODY).encode()))),
        ("q.mtx", written((HEAD + "% né\n\n" + BODY + "\n% end").replace("\n", "\r\n"), "utf-16")),
        ("q.mtx", written(HEAD.upper() + BODY.replace("2.5", "+0.25D+01").replace(" ", "\t").strip())),
        ("q.mtx", written(HEAD + BODY.replace("2 1 -1", "  1   2  -1. "), "utf-8-sig")),
        ("q.npz", lambda path: sparse.save_npz(path, sparse.csc_matrix(Q))),
        ("q.npz", lambda path: sparse.save_npz(path, sparse.dia_array(Q))),
        ("q.npz", lambda path: np.savez(path, Q)),
        ("q.npz", lambda path: np.savez_compressed(path, anything=Q)),
    ],
)
def test_each_way_of_saving_gives_the_matrix(name, save, tmp_path):
    save(tmp_path / name)
    for precision in (False, True):
        assert (matrix_in(tmp_path / name, precision=precision) == Q).all()


@pytest.mark.parametrize(
    ("name", "save", "cause"),
    [
        ("q.mtx", written(HEAD + BODY.replace("2.5", "2,5")), "line 5: '2 2 2,5' is not .* need a point"),
        ("q.mtx", written(HEAD + BODY.replace("2.5", "2.5 7")), "line 5"),
        ("q.mtx", written(HEAD.replace("real", "integer") + BODY), "line 5.*whole"),
        ("q.mtx", written(HEAD.replace("real", "pattern") + BODY), "'pattern'"),
        ("q.mtx", written(HEAD + BODY[:-6]), "promises 5 entries, but it has 4"),
        ("q.mtx", written(HEAD + BODY.replace("3 3 5", "3 3 6") + "1 2 -1"), "row 1, column 2 twice"),
        ("q.mtx", written(HEAD + "%\n" + BODY.replace("1 1 2", "0 0 2")), "Line 4"),
        ("q.mtx", written(HEAD + BODY.replace("3 3 5", "999999999 999999999 5")), "cannot fill the diagonal"),
        ("q.mtx", written(HEAD.replace("symmetric", "general") + BODY), "lower triangle.*--triangle"),
        ("q.mtx", written(BODY), "does not start with"),
        ("q.mtx", written(""), "does not start with"),
        ("q.mtx.gz", lambda path: path.write_bytes(gzip.compress(BODY.encode())[:-9]), "complete gzip"),
        ("q.npz", written(BODY), "not a complete .npz"),
        ("q.npz", lambda path: np.savez(path, Q=Q, mean=Q[0]), "Q, mean; say which with --sheet"),
        ("q.npz", lambda path: np.savez(path, Q=sparse.csr_array(Q)), "save_npz"),
        ("q.npz", lambda path: sparse.save_npz(path, sparse.csr_array(Q[:2])), "must be square"),
    ],
)
def test_what_would_be_misread_is_refused(name, save, cause, tmp_path):
    save(tmp_path / name)
    with pytest.raises(ValueError, match=cause):
        matrix_in(tmp_path / name, precision=True)


def test_a_triangle_is_mirrored_when_asked(tmp_path):
    sparse.save_npz(tmp_path / "q.npz", sparse.triu(Q))
    assert (matrix_in(tmp_path / "q.npz", precision=True, triangle=True) == Q).all()


def orthant_of(cov):
    sd = np.sqrt(cov.diagonal())
    return 1 / 8 + np.arcsin((cov / sd / sd[:, None])[np.triu_indices(3, 1)]).sum() / (4 * math.pi)


def test_only_the_flag_makes_a_matrix_a_precision(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "q.mtx").write_text(HEAD + BODY)
    np.savetxt("q.csv", Q)
    np.savez("all.npz", Q=Q, low=np.ones(3))
    both = "all.npz --sheet cov=Q --lower all.npz --sheet lower=low --mean 1"
    for arguments, cov in [
        ("q.mtx", Q),
        ("q.mtx --precision --workers 2", np.linalg.inv(Q)),
        ("q.csv --precision", np.linalg.inv(Q)),
        (f"{both} --precision", np.linalg.inv(Q)),
    ]:
        assert main(["orthant", *arguments.split(), "--json"]) == 0
        out, err = capsys.readouterr()
        assert json.loads(out)["probability"] == pytest.approx(orthant_of(cov))
        assert ("give --precision" in err) == (cov is Q)


def test_a_large_sparse_file_is_no_covariance(tmp_path):
    sparse.save_npz(tmp_path / "q.npz", sparse.eye_array(11))
    with pytest.raises(ValueError, match=r"limit for a covariance is 10 variables.*--precision"):
        matrix_in(tmp_path / "q.npz", precision=False)
    assert matrix_in(tmp_path / "q.npz", precision=True).shape == (11, 11)
