import { mean, range, sum } from "d3-array";

const POWER_ITERATIONS = 40;

const computeDotProduct = (a: number[], b: number[]) => sum(a, (value, index) => value * b[index]!);

/** The coordinates of each vector along the two directions of greatest variance, found by power iteration. */
export function computePrincipalComponents(vectors: number[][]): number[][] {
  const dimensions = range(vectors[0]?.length ?? 0);
  const center = dimensions.map((index) => mean(vectors, (vector) => vector[index])!);
  let residuals = vectors.map((vector) => vector.map((value, index) => value - center[index]!));
  const [xs, ys] = range(2).map(() => {
    let direction = dimensions.map((index) => Math.sin(index + 1));
    const projectResiduals = () => residuals.map((vector) => computeDotProduct(vector, direction));
    for (let iteration = 0; iteration < POWER_ITERATIONS; iteration++) {
      const projections = projectResiduals();
      const product = dimensions.map((index) => sum(residuals, (vector, row) => vector[index]! * projections[row]!));
      const norm = Math.hypot(...product) || 1;
      direction = product.map((value) => value / norm);
    }
    const projections = projectResiduals();
    residuals = residuals.map((vector, row) =>
      vector.map((value, index) => value - projections[row]! * direction[index]!),
    );
    return projections;
  });
  return vectors.map((_, row) => [xs![row]!, ys![row]!]);
}
