// The processes that used CUDA, side by side.

function ranksView() {
  const { processes } = /** @type {GpuReport} */ (DATA.report.gpu);
  /** @type {Column<Rank>[]} */
  const columns = [
    { title: "Process", key: processName, cell: processName },
    { title: "Host", style: "optional", key: (rank) => rank.host, cell: (rank) => rank.host },
    { title: "Where its time went", style: "wide",
      key: ({ split }) => split && split.compute_ns / splitTotal(split),
      cell: ({ split }) => split && h("div", { class: "split" }, splitSegments(split)) },
    figureColumn("Median step", (rank) => rank.median_step_ns, formatDuration),
    figureColumn("Kernels", (rank) => rank.kernels, formatCount, "optional"),
    figureColumn("Came last", (rank) => rank.came_last, formatCount, "optional"),
    figureColumn("Delayed others", (rank) => rank.delay_ns || null, formatDuration),
    figureColumn("Peak memory", (rank) => rank.peak_bytes || null, formatBytes, "optional"),
  ];
  const table = new SortedTable(columns, processes, 0);
  const search = searchBox("Search ranks and hosts", (matches) =>
    table.filter((rank) => matches(processName(rank), rank.host)));
  return [
    h("div", { class: "toolbar" }, search, splitLegend(processes.map((rank) => rank.split))),
    h("div", { class: "card flush" }, table.element),
    h("p", { class: "quiet" },
      "Came last counts the collectives at which the other ranks had to wait for this one."),
  ];
}
