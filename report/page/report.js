// Brings the report's lists and charts to life.

const MARKS = { success: "✓", failure: "✗", unscored: "○", aborted: "!", unfinished: "…" };

const FILTERS = {
  all: () => true,
  differ: (episodes) => new Set(episodes.map((episode) => episode.reward)).size > 1,
  failure: (episodes) => episodes.some((episode) => episode.outcome === "failure"),
  aborted: (episodes) => episodes.some((episode) => episode.outcome === "aborted"),
};

function mountReport(viewer) {
  const data = JSON.parse(byId("report-data").textContent);
  for (const figure of document.querySelectorAll(".pareto")) {
    mountPareto(figure, data.pareto[figure.dataset.group]);
  }
  document.querySelectorAll(".long-grid").forEach(mountGrid);
  if (data.groups.length) mountEpisodes(data.groups, viewer);
  return data;
}

function mountGrid(card) {
  const rows = [...card.querySelector("template").content.children];
  const [search, pager] = [card.querySelector("[type=search]"), card.querySelector(".pager")];
  filtered(pager, [search], () => {
    const matches = matcher(search.value);
    const kept = rows.filter((row) => matches(row.cells[0].textContent));
    paginate(pager, kept, 12, (shown) => replace(card.querySelector("tbody"), shown.map((row) => row.cloneNode(true))));
  });
}

function mountEpisodes(groups, viewer) {
  const controls = ["episode-group", "episode-filter", "episode-search"].map(byId);
  const pager = document.querySelector("#episodes .pager");
  filtered(pager, controls, () => {
    const group = groups[controls[0].selectedIndex];
    const [passes, matches] = [FILTERS[controls[1].value], matcher(controls[2].value)];
    const kept = group.problems.filter((problem) => matches(problem.title) && passes(problem.episodes));
    paginate(pager, kept, 10, (shown) => {
      replace(
        byId("episode-table"),
        html("thead", {}, html("tr", {}, ["Problem", ...group.levels].map((name) => html("th", {}, name)))),
        html("tbody", {}, shown.map((problem) => problemRow(group, problem, viewer))),
      );
    });
  });
}

const forViewer = (group, problem) => ({
  title: `${group.title}: ${problem.title}`,
  labels: group.labels,
  baseline: group.baseline,
  arms: problem.episodes,
});

function problemRow(group, problem, viewer) {
  const chip = (level) => {
    const episode = problem.episodes.find((each) => each.level === level);
    if (!episode) return html("small", {}, "no result");
    const reward = episode.reward > 0 && episode.reward < 1 ? `${brief(episode.reward)}, ` : "";
    const calls = episode.calls == null ? episode.outcome : `${whole(episode.calls)} call${episode.calls === 1 ? "" : "s"}`;
    return html(
      "button",
      {
        class: `chip ${episode.outcome}`,
        title: `${level}: ${episode.outcome}${episode.reason ? ` (${episode.reason})` : ""}`,
        onclick: () => viewer.visit(forViewer(group, problem), level),
      },
      `${MARKS[episode.outcome]} ${reward}${calls}`,
    );
  };
  return html("tr", {}, html("th", {}, problem.title), group.levels.map((level) => html("td", {}, chip(level))));
}

function openFeatured({ groups, featured }, viewer) {
  if (!featured) return;
  const group = groups[featured.group];
  viewer.open(forViewer(group, group.problems[featured.problem]), featured.level);
}
