// Zoom, search and the keyboard. The picture is complete without this script.
(() => {
  'use strict';
  const MARGINS = 8; // pixels of a box that hold no text

  const picture = document.currentScript.closest('.flame');
  const input = picture.querySelector('input');
  const resetButton = picture.querySelector('button');
  const matches = picture.querySelector('.matches');
  const status = picture.querySelector('.status');
  const hint = status.textContent;
  const head = picture.querySelector('.head');
  const area = picture.querySelector('.boxes');
  const areaHeight = picture.getAttribute('height') - area.getAttribute('y');
  const ruler = document.createElementNS('http://www.w3.org/1999/xhtml', 'canvas').getContext('2d');
  ruler.font = '12px sans-serif';

  // In preorder, so a box comes before those inside it.
  const boxes = Array.from(picture.querySelectorAll('.box'), (element) => ({
    element,
    top: Number(element.getAttribute('y')),
    start: Number(element.dataset.start),
    end: Number(element.dataset.start) + Number(element.dataset.weight),
    text: element.querySelector('tspan').textContent.toLowerCase(),
    label: element.querySelector('text').textContent,
  }));
  const whole = boxes[0];
  let focus = whole;
  let current = whole; // the one box that Tab stops at

  function fitHead() {
    const height = Math.ceil(head.getBoundingClientRect().height);
    head.parentNode.setAttribute('height', height);
    area.setAttribute('y', height);
    picture.setAttribute('height', height + areaHeight);
  }
  fitHead();
  window.addEventListener('resize', fitHead);
  if (!whole || whole.end === 0) return;

  function amount(weight) {
    const unit = picture.dataset.unit;
    if (unit === 'nanosecond') return `${(weight / 1e6).toLocaleString('en')} ms`;
    if (unit !== 'byte') return `${weight.toLocaleString('en')} ${unit}${weight === 1 ? '' : 's'}`;
    const power = Math.min(4, Math.floor(Math.log2(Math.max(weight, 1)) / 10));
    if (power === 0) return `${weight} B`;
    return `${(weight / 1024 ** power).toFixed(1)} ${' KMGT'[power]}iB`;
  }

  // A label that is merely clipped would show 19,707 as 19.
  function fit(label, pixels) {
    if (pixels < 2 * MARGINS) return '';
    const share = pixels / ruler.measureText(label).width;
    if (share >= 1) return label;
    const kept = Array.from(label).slice(0, Math.floor(share * label.length));
    while (kept.length > 0 && ruler.measureText(`${kept.join('')}…`).width > pixels) kept.pop();
    return `${kept.join('')}…`;
  }

  function zoom(target) {
    focus = target;
    const span = focus.end - focus.start;
    const pixels = whole.element.parentNode.width.baseVal.value;
    for (const { element, top, start, end, label } of boxes) {
      const share = (Math.min(end, focus.end) - Math.max(start, focus.start)) / span;
      element.classList.toggle('outside', share <= 0);
      if (share <= 0) continue;
      element.classList.toggle('above', top < focus.top);
      element.querySelector('text').textContent = fit(label, share * pixels - MARGINS);
      element.setAttribute('x', `${(100 * Math.max(0, start - focus.start)) / span}%`);
      element.setAttribute('width', `${100 * share}%`);
    }
    resetButton.disabled = focus === whole;
    if (current.element.classList.contains('outside')) makeCurrent(focus);
  }

  function makeCurrent(box) {
    current.element.removeAttribute('tabindex');
    current = box;
    box.element.setAttribute('tabindex', 0);
  }

  function describe(element) {
    status.textContent = element.closest('.box')?.querySelector('title').textContent ?? hint;
  }

  // Of the boxes that are in sight, the one that an arrow key leads to.
  function neighbour(key) {
    const shown = boxes.filter(({ element }) => !element.classList.contains('outside'));
    const before = shown.slice(0, shown.indexOf(current)).reverse();
    const after = shown.slice(before.length + 1);
    if (key === 'ArrowUp') return before.find(({ top }) => top < current.top);
    if (key === 'ArrowDown') return after[0]?.top > current.top ? after[0] : undefined;
    return (key === 'ArrowLeft' ? before : after).find(({ top }) => top === current.top);
  }

  function shareInSight(element) {
    const { top, bottom, height } = element.getBoundingClientRect();
    const shown = Math.min(bottom, window.innerHeight) - Math.max(top, 0);
    return shown / Math.min(height, window.innerHeight);
  }

  function search() {
    const wanted = input.value.toLowerCase();
    let count = 0;
    let weight = 0;
    let countedUpTo = 0; // so that a match inside another adds no weight
    for (const { element, text, start, end } of boxes) {
      if (!element.classList.toggle('match', wanted !== '' && text.includes(wanted))) continue;
      count += 1;
      if (start < countedUpTo) continue;
      weight += end - start;
      countedUpTo = end;
    }
    picture.classList.toggle('searching', wanted !== '');
    const found = count === 1 ? '1 box matches' : `${count} boxes match`;
    const percent = ((100 * weight) / whole.end).toFixed(1);
    matches.textContent = wanted && `${found}: ${amount(weight)}, ${percent}% of the whole`;
  }

  for (const box of boxes) {
    box.element.addEventListener('click', () => {
      makeCurrent(box);
      box.element.focus({ preventScroll: true });
      zoom(box);
    });
  }
  picture.addEventListener('mouseover', ({ target }) => describe(target));
  document.addEventListener('focusin', ({ target }) => picture.contains(target) && describe(target));
  area.addEventListener('keydown', (event) => {
    if (event.key === 'Enter' || event.key === ' ') {
      zoom(current);
    } else if (event.key.startsWith('Arrow')) {
      const next = neighbour(event.key) ?? current;
      next.element.setAttribute('tabindex', 0);
      next.element.focus();
      makeCurrent(next);
    } else {
      return;
    }
    event.preventDefault();
  });
  input.addEventListener('input', search);
  resetButton.addEventListener('click', () => zoom(whole));
  window.addEventListener('resize', () => zoom(focus));
  window.addEventListener('keydown', (event) => {
    if (event.key === 'Escape') {
      input.value = '';
      search();
      zoom(whole);
    } else if (event.key === '/' && event.target.localName !== 'input' && !event.defaultPrevented) {
      // Of several graphs on a page, the one that is best in sight takes the key.
      const shares = Array.from(document.querySelectorAll('.flame'), shareInSight);
      if (shareInSight(picture) < Math.max(0.01, ...shares) - 0.005) return;
      event.preventDefault();
      input.focus();
    }
  });
  makeCurrent(whole);
  zoom(whole);
})();
