// Sphinx quotes the text around a match from the page itself, where a picture's labels would pass for prose.
if (typeof Search === "object" && Search.htmlToText) {
  const toText = Search.htmlToText;
  Search.htmlToText = (html, ...rest) =>
    toText.call(Search, html.replace(/<gradviz-viewer[^]*?<\/gradviz-viewer>/g, ""), ...rest);
}
