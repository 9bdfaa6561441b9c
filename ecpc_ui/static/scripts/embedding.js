// @ts-check
// Streamlit's query parameters for a page that is embedded in another site.

const EMBED_KEYS = ["embed", "embed_options"];

/**
 * Return `href` as an absolute URL without the embedding parameters.
 * @param {string} href
 */
export function removeEmbedding(href) {
  const url = new URL(href, location.href);
  for (const key of EMBED_KEYS) if (url.searchParams.has(key)) url.searchParams.delete(key);
  return url;
}

/**
 * Return `href` as an absolute URL with the current page's embedding parameters.
 * @param {string} href
 */
export function keepEmbedding(href) {
  const url = removeEmbedding(href);
  new URLSearchParams(location.search).forEach((value, key) => EMBED_KEYS.includes(key) && url.searchParams.append(key, value));
  return url;
}
