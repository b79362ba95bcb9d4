// The stream's wire format. Not EventSource, which hides the status and takes no headers.

/**
 * Yield the text of each frame, until the response ends.
 * @param {Response} reply
 */
export async function* readFrames(reply) {
  if (!reply.body) return;
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (true) {
    const { value, done } = await reader.read();
    if (done) return;
    const frames = (unfinished + value).split("\n\n");
    unfinished = frames.pop() ?? "";
    yield* frames;
  }
}

/**
 * @param {string} frame
 * @returns {{ id?: string, event?: string, retry?: string, data: any }}
 */
export function parseFrame(frame) {
  const fields = Object.fromEntries(frame.split("\n").map((line) => line.split(/: (.*)/)));
  return { ...fields, data: JSON.parse(fields.data ?? "{}") };
}
