"""pandas with our arrays behaves as with NumPy's, and never stores one."""

import warnings

import numpy
import pandas
import pytest

import omnum
from support.engine import run_python

# Each has `pd`, `np`, the floats `x`, the small integers `k`, and `df`, which has them as columns.
TASKS = """
    df.merge(pd.DataFrame({'k': np.arange(4), 'y': np.arange(4) * 2.0}), on='k')
    df.groupby('k').agg(['sum', 'mean', 'std'])
    pd.Series([x if row == 7 else None for row in range(99)]).to_json()
    pd.Series([{'a': [x[:3]]} if row == 7 else 'text' for row in range(99)]).to_json()
    pd.Series([range(3)]).to_json(default_handler=np.asarray)
    pd.Series([range(3)]).to_json(default_handler=lambda r: {'r': np.array(r) * 2})
    df.groupby(k).x.transform('max')
    df.groupby([k, x > 0.5]).size()
    df.groupby('k').x.apply(lambda s: np.asarray(s) * 2).map(list)
    df.groupby('k').agg(np.sum)
    pd.Series(x, pd.date_range('2020', periods=len(x), freq='h')).resample('D').mean()
    pd.Series(x, pd.to_datetime(np.arange(len(x)), unit='s')).resample('7s').sum()
    pd.Series(x, copy=False).to_json()
    pd.Series(x, index=k).sort_index(kind='stable').to_json(orient='split')
    pd.DataFrame(x.reshape(-1, 4), copy=False).to_json()
    pd.DataFrame(data=x.reshape(-1, 4), columns=np.arange(4), index=x[::4]).to_json()
    pd.DataFrame([x, x * 2]).T.to_json()
    pd.DataFrame({'a': x, 'b': k}, copy=False).to_json()
    pd.DataFrame.from_dict({'a': x}, orient='index').to_json()
    df.assign(y=x * 2, z=lambda d: np.where(d.x > 0.5, 1, k)).to_json()
    (df.x + x).to_json(), (x * df.x).to_json(), (df * np.array([1, 2])).to_json(), (df.x > x[::-1]).to_json()
    np.exp(df.k * 0), np.sum(df.k), np.maximum(df.x, x[::-1])
    df[x > 0.5], df.loc[k == 1], df.iloc[k], df.x[k], df.take(k), df.x.iloc[k], df.loc[k, 'x'], df.x[x > 0.5]
    df.x.where(x > 0.5, -x), df.x.mask(k == 1), df.k.isin(k[:2]), df.x.clip(x * 0.5, x * 0.9), df.x.fillna(0)
    df.set_index(k).sort_index(kind='stable'), df.reindex(k), df.drop(k[:3]), df.set_axis(x)
    pd.cut(x, 3), pd.qcut(x, 4), pd.cut(df.x, np.linspace(0, 1, 4)), pd.Categorical(k), pd.get_dummies(k)
    pd.unique(k), pd.factorize(k), pd.isna(x), pd.to_numeric(x), pd.array(k), pd.crosstab(k, x > 0.5)
    pd.Index(x).get_indexer(x[::2]), pd.Index(k).union(k + 1), pd.Index(x).take(k), pd.Index(x)[k]
    pd.MultiIndex.from_arrays([k, x]), pd.MultiIndex.from_product([k[:2], x[:2]]), pd.IntervalIndex.from_breaks(np.arange(4))
    pd.to_timedelta(k, 's'), pd.Categorical.from_codes(k, list('abcd')), df.x.searchsorted(x), df.x.repeat(k)
    df.pivot_table('x', 'k'), df.x.rolling(3).apply(np.mean, raw=True).round(9), df.apply(lambda c: np.asarray(c) * 2)
    df.x.quantile(np.array([0.1, 0.5])), df.sample(3, weights=x, random_state=1), df.dot(np.ones(2))
    pd.concat([df, pd.Series(x, name='y')], axis=1).describe(), pd.merge(df, df, left_on=k, right_on=k).shape
    (df.__setitem__('y', x + 1), df.insert(0, 'z', k), df.__setitem__(['a', 'b'], np.ones((len(x), 2))), df.to_json())
    (df.loc.__setitem__((k == 1, 'x'), x[k == 1] * 3), df.iloc.__setitem__((k[:1], 1), k[:1]), df.to_json())
    (setattr(df, 'index', x), setattr(df, 'columns', np.arange(2)), df.to_json())
"""  # noqa: E501


def shown(task, np):
    x, k = np.arange(48) * 29 % 48 / 48, np.arange(48) * 7 % 4
    result = eval(task, {"pd": pandas, "np": np, "x": x, "k": k, "df": pandas.DataFrame({"x": x, "k": k})})
    for part in result if isinstance(result, tuple) else (result,):
        if isinstance(part, pandas.DataFrame | pandas.Series):
            assert not any(type(block.values) is omnum.Array for block in part._mgr.blocks)
    with pandas.option_context("display.max_rows", None, "display.max_columns", None):
        return repr(result)


@pytest.mark.parametrize("task", TASKS.strip().splitlines(), ids=lambda task: task.strip()[:40])
@pytest.mark.usefixtures("either_path")
def test_results_are_those_with_numpy(task):
    assert shown(task.strip(), omnum) == shown(task.strip(), numpy)


@pytest.mark.parametrize("imports", ["pandas, omnum", "omnum, pandas"])
def test_either_import_order_works(imports):
    run_python(f"""
        import {imports}
        assert pandas.Series(omnum.arange(2.0), copy=False).to_json() == '{{"0":0.0,"1":1.0}}'
    """)


def test_a_warning_of_an_adapted_method_names_the_caller():
    def warn(_):
        warnings.warn("As pandas would", stacklevel=pandas.util._exceptions.find_stack_level())

    # As a function of pandas' own, it is passed over too.
    warn.__code__ = warn.__code__.replace(co_filename=pandas.__file__)
    with pytest.warns(UserWarning, match="As pandas would") as caught:
        pandas.Series([range(3)]).to_json(default_handler=warn)
    assert caught[0].filename == __file__


def test_adapters_import_no_library_and_can_be_turned_off():
    run_python("import sys, omnum; assert not {'pandas', 'numba'} & sys.modules.keys()")
    run_python(
        "import omnum, pandas; assert not hasattr(pandas.DataFrame.__init__, '__wrapped__')",
        OMNUM_ADAPTERS="0",
    )


def test_an_adapter_that_cannot_attach_warns():
    result = run_python("import sys, types; sys.modules['pandas'] = types.ModuleType('pandas'); import omnum")
    assert result.stderr.count("could not adapt this version of pandas") == 1


def test_a_list_in_a_cell_keeps_its_own_arrays():
    x = omnum.arange(3.0)
    rows = [x + 1, x]
    for column in (
        pandas.Series([rows, rows]),
        pandas.Series([1]).map(lambda _: rows),
        pandas.DataFrame([[rows]])[0],
    ):
        assert column.take([0]).to_json() == '{"0":[[1.0,2.0,3.0],[0.0,1.0,2.0]]}'
        assert rows[1] is x
