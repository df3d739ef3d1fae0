"""The six classifiers of Beauxis-Aussalet and Hardman (2017), and their set sizes.

The matrices are counted from the per-item outputs (Weka's naive Bayes on UCI data)
that the authors publish at github.com/emma-cwi/classification_error (MIT licence).
"table_2" and "table_3" give items per class. Table III of the paper prints its test
and target columns the wrong way round; these are the sizes that reproduce it.
"""

DATASETS: dict[str, dict] = {
    "iris": {
        "classes": ["1:setosa", "2:versicolor", "3:virginica"],
        "confusion_rows_true": [[49, 1, 0], [0, 36, 14], [0, 15, 35]],
        "table_2": {"test": [25, 20, 30], "target": [25, 30, 20]},
        "table_3": {
            "T1": {"test": [25, 25, 25], "target": [20, 20, 15]},
            "T2": {"test": [25, 25, 25], "target": [10, 10, 15]},
            "T3": {"test": [10, 10, 15], "target": [25, 25, 25]},
        },
    },
    "ionosphere": {
        "classes": ["1", "2"],
        "confusion_rows_true": [[99, 27], [19, 206]],
        "table_2": {"test": [63, 150], "target": [63, 75]},
        "table_3": {
            "T1": {"test": [50, 100], "target": [50, 50]},
            "T2": {"test": [50, 100], "target": [30, 30]},
            "T3": {"test": [30, 30], "target": [50, 100]},
        },
    },
    "segment": {
        "classes": [
            "1:brickfac",
            "2:sky",
            "3:foliage",
            "4:cement",
            "5:window",
            "6:path",
            "7:grass",
        ],
        "confusion_rows_true": [
            [316, 0, 0, 7, 7, 0, 0],
            [0, 327, 0, 3, 0, 0, 0],
            [8, 0, 122, 8, 192, 0, 0],
            [23, 0, 6, 280, 13, 8, 0],
            [51, 0, 25, 20, 234, 0, 0],
            [0, 0, 4, 13, 0, 313, 0],
            [1, 0, 0, 0, 5, 0, 324],
        ],
        "table_2": {
            "test": [210, 110, 210, 110, 210, 110, 210],
            "target": [120, 220, 120, 220, 120, 220, 120],
        },
        "table_3": {
            "T1": {
                "test": [100, 200, 100, 200, 100, 200, 100],
                "target": [100, 100, 100, 100, 100, 100, 100],
            },
            "T2": {
                "test": [100, 200, 100, 200, 100, 200, 100],
                "target": [50, 50, 50, 50, 50, 50, 50],
            },
            "T3": {
                "test": [50, 50, 50, 50, 50, 50, 50],
                "target": [100, 200, 100, 200, 100, 200, 100],
            },
        },
    },
    "ohscal": {
        "classes": [
            "10:Tomogra",
            "1:Antibodi",
            "2:Carcinom",
            "3:DNA",
            "4:In-Vitro",
            "5:Molecula",
            "6:Pregnanc",
            "7:Prognosi",
            "8:Receptor",
            "9:Risk-Fac",
        ],
        "confusion_rows_true": [
            [628, 12, 40, 18, 22, 6, 12, 60, 17, 56],
            [18, 447, 16, 68, 53, 49, 19, 33, 95, 35],
            [73, 29, 307, 13, 9, 2, 6, 51, 14, 20],
            [4, 56, 16, 242, 29, 88, 10, 13, 54, 13],
            [10, 55, 6, 21, 400, 19, 17, 6, 135, 6],
            [1, 38, 1, 100, 19, 400, 1, 0, 44, 1],
            [64, 38, 18, 14, 47, 4, 777, 25, 58, 93],
            [85, 24, 67, 12, 3, 2, 51, 343, 12, 140],
            [6, 88, 7, 49, 147, 46, 11, 4, 516, 16],
            [53, 32, 44, 10, 10, 2, 72, 136, 15, 639],
        ],
        "table_2": {
            "test": [471, 433, 124, 125, 275, 205, 738, 339, 490, 613],
            "target": [400, 400, 400, 400, 400, 400, 400, 400, 400, 400],
        },
        "table_3": {
            "T1": {
                "test": [100, 100, 100, 100, 100, 200, 200, 200, 200, 200],
                "target": [400, 400, 400, 400, 400, 400, 400, 400, 400, 400],
            },
            "T2": {
                "test": [100, 100, 100, 100, 100, 200, 200, 200, 200, 200],
                "target": [200, 200, 200, 200, 200, 200, 200, 200, 200, 200],
            },
            "T3": {
                "test": [200, 200, 200, 200, 200, 200, 200, 200, 200, 200],
                "target": [100, 100, 100, 100, 100, 200, 200, 200, 200, 200],
            },
        },
    },
    "waveform": {
        "classes": ["C1", "C2", "C3"],
        "confusion_rows_true": [[890, 394, 408], [16, 1547, 90], [2, 90, 1563]],
        "table_2": {"test": [600, 900, 1200], "target": [1092, 753, 455]},
        "table_3": {
            "T1": {"test": [300, 600, 900], "target": [300, 300, 300]},
            "T2": {"test": [300, 600, 900], "target": [200, 200, 200]},
            "T3": {"test": [200, 200, 200], "target": [300, 600, 900]},
        },
    },
    "chess": {
        "classes": ["1:won", "2:nowin"],
        "confusion_rows_true": [[1494, 175], [212, 1315]],
        "table_2": {"test": [1000, 500], "target": [669, 1027]},
        "table_3": {
            "T1": {"test": [1000, 500], "target": [300, 500]},
            "T2": {"test": [1000, 500], "target": [200, 300]},
            "T3": {"test": [200, 300], "target": [1000, 500]},
        },
    },
}
