// Uses the report as a reader would, and leaves the verdict in the title.
try {
  const one = (selector) => document.querySelector(selector);
  const rows = () => [...document.querySelectorAll("#rows .row")];
  const check = (holds, claim) => {
    if (!holds) throw new Error(`it is false that ${claim}`);
  };
  const search = (words) => {
    one("#search").value = words;
    one("#search").dispatchEvent(new Event("input"));
  };
  const isPainted = (canvas) =>
    canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
  const loaded = performance.now();

  check(parseInt(one("#shown").textContent) > 5000, "over 5,000 ops are listed");
  check(rows().length > 5 && rows().length < 100, "only the rows in view exist");
  check(isPainted(one("#overview")) && isPainted(one("#edges")), "both pictures are drawn");
  check(one("#summary").textContent.includes("1000 of 1000 products"), "the summary is there");

  one("#scroller").scrollTop = one("#scroller").scrollHeight;
  one("#scroller").dispatchEvent(new Event("scroll"));
  check(rows().at(-1).textContent.includes("<\/script><b id=markup>bold</b>"), "the last op's name is shown as text");
  check(!one("#markup"), "no name becomes markup");

  search("s777");
  const softmax = rows().find((row) => row.textContent.includes("softmax"));
  check(rows().length < 5 && softmax, "a search finds the op");
  softmax.click();
  check(one("#details").textContent.includes("sensitive to rounding"), "an fp32 op gives its reason");
  one("#details button").click();
  check(one(".chosen").textContent.includes("p777"), "an input leads to its writer");
  one("#scroller").dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown" }));
  check(one(".chosen").textContent.includes("softmax"), "the arrow keys move on");

  one("#filters .cast").click();
  check(rows().every((row) => row.classList.contains("cast")), "a filter leaves only its kind");
  document.title = `passed: ready after ${Math.round(loaded)} ms, used in ${Math.round(performance.now() - loaded)} ms`;
} catch (error) {
  document.title = `failed: ${error.message}`;
}
