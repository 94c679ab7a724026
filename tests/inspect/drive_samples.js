// Looks at the opening of a page about misread lines, and leaves the verdict in the title.
addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const [reference, result] = all("figure p").map((line) => line.textContent);
  const differs = all("#samples tr").map((row) => row.textContent.includes("1 of 1"));
  const misread = differs.filter(Boolean).length;
  const claims = {
    "the verdict counts the rows that differ": misread && all("#verdict")[0].textContent.includes(` ${misread} of 60 lines`),
    "each sample is listed, worst first": differs.length === 60 && differs.lastIndexOf(true) === misread - 1,
    "six pictures are shown twice": all("figure img").filter((image) => image.naturalWidth === 48).length === 12,
    "two readings stand side by side": /^\d{6}$/.test(reference) && /^\d{6}$/.test(result) && reference !== result,
    "wide pictures stay in their place": all("figure").every((figure) => figure.scrollWidth <= figure.clientWidth),
    "the magnitudes have an axis": all("#range-heading small").length > 2,
  };
  const broken = Object.keys(claims).find((claim) => !claims[claim]);
  document.title = broken ? `failed: it is false that ${broken}` : "passed";
});
