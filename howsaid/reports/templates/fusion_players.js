for (const player of document.querySelectorAll("audio")) {
  const showError = () => {
    player.hidden = true;
    player.nextElementSibling.hidden = false;
  };
  player.addEventListener("error", showError);
  if (player.error) showError();

  // Browsers apply a media fragment to the first playback only.
  const fragment = /#t=([\d.]+),([\d.]+)$/.exec(player.src);
  if (!fragment) continue;
  const [start, end] = fragment.slice(1).map(Number);
  const stopAtEnd = () => {
    if (player.currentTime >= end) player.pause();
    else if (!player.paused) setTimeout(stopAtEnd, 20);
  };
  player.addEventListener("play", () => {
    if (player.currentTime < start || player.currentTime >= end) player.currentTime = start;
    stopAtEnd();
  });
}
