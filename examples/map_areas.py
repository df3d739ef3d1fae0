"""How much forest was lost, given a map and its error matrix?

The figures are the worked example of Olofsson et al. (2014), "Good practices for estimating area
and assessing accuracy of land change", Remote Sensing of Environment 148:42-57, Table 8.
"""

from skbiascorr import ErrorModel

classes = ["Deforestation", "Forest gain", "Stable forest", "Stable non-forest"]
mapped_hectares = [18_000, 13_500, 288_000, 580_500]

# Pixels were sampled from each class of the map (rows), and their true class was found (columns).
error_matrix = [
    [66, 0, 5, 4],
    [0, 55, 8, 12],
    [1, 0, 153, 11],
    [2, 1, 9, 313],
]

# A matrix says neither which way round it is nor how it was sampled, so both must be stated.
model = ErrorModel.from_confusion_matrix(
    error_matrix, rows="predicted", test_set="from_target", labels=classes
)
areas = model.quantify_areas(mapped_hectares)

print("Areas in hectares\n")
print(areas)

mapped, lost = areas.output_counts[0], areas.class_sizes[0]
found = areas.error_decomposition[0, 0]
print(f"\nThe map shows {mapped:,.0f} ha of deforestation, of which about {found:,.0f} ha is real.")
print(f"Another {lost - found:,.0f} ha hides in the stable classes, which makes {lost:,.0f} ha.")
print("The interval reaches further up than down: one more miss in a large class would add a lot.")
