/** A chart of lines, bars or points. */

import {
  BarController,
  BarElement,
  CategoryScale,
  Chart,
  Legend,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  ScatterController,
  Tooltip,
} from "chart.js";
import { useEffect, useRef } from "preact/hooks";
import { Card } from "../ui/controls";
import { formatRounded } from "../ui/format";
import { getCategoryColor, FONT, themeColors } from "../ui/palette";

Chart.register(BarController, LineController, ScatterController, BarElement, LineElement, PointElement);
Chart.register(CategoryScale, LinearScale, Legend, Tooltip);
Chart.defaults.font.family = FONT;

export interface Point {
  x: number | string;
  y: number;
  name?: string;
  color?: string;
}

export interface PlotSpec {
  title: string;
  type: "line" | "bar" | "scatter";
  axes: [x: string, y: string];
  series: { name?: string; points: Point[] }[];
}

export function Plot({ spec }: { spec: PlotSpec }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  useEffect(() => {
    const { type, axes, series } = spec;
    const { muted, grid } = themeColors.value;
    const createAxisOptions = (text: string, hasIntegerTicks: boolean) => ({
      title: { display: true, text, color: muted },
      ticks: { color: muted, maxRotation: 0, ...(hasIntegerTicks && { precision: 0 }) },
      grid: { color: grid },
    });
    const formatTooltip = ({ name, x, y }: Point) => name ?? `${formatRounded(x)}: ${formatRounded(y)}`;
    const chart = new Chart<typeof type, Point[]>(canvas.current!, {
      type,
      data: {
        datasets: series.map(({ name, points }, index) => ({
          label: name,
          data: points,
          borderColor: getCategoryColor(index),
          backgroundColor: points[0]?.color ? points.map((point) => point.color!) : getCategoryColor(index),
          borderWidth: type === "line" ? 2 : 0,
          pointRadius: type === "line" && points.length > 30 ? 0 : 3.5,
          categoryPercentage: 1,
        })),
      },
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "nearest", intersect: false },
        scales: {
          x: {
            type: type === "bar" ? "category" : "linear",
            bounds: type === "line" ? "data" : "ticks",
            ...createAxisOptions(axes[0], type === "line"),
          },
          y: createAxisOptions(axes[1], type === "bar"),
        },
        plugins: {
          legend: { display: series.length > 1, labels: { color: muted, boxHeight: 2, boxWidth: 16 } },
          tooltip: { callbacks: { title: () => "", label: ({ raw }) => formatTooltip(raw as Point) } },
        },
      },
    });
    return () => chart.destroy();
  }, [spec, themeColors.value]);
  return (
    <Card title={spec.title}>
      <div class={`plot ${spec.type}`}>
        <canvas ref={canvas} role="img" aria-label={spec.title} />
      </div>
    </Card>
  );
}
