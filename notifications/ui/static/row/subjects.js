// Subjects are paths, and each covers all that is below it.

/** Those that cover this one, with itself first. @param {string | null | undefined} subject */
export function covering(subject) {
  const parts = subject?.split("/") ?? [];
  return parts.map((_, index) => parts.slice(0, index + 1).join("/")).reverse();
}
