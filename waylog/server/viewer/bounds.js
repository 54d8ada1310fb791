// The boxes around things on the map: left, bottom, right and top, in metres.

export const boundsOf = (points) => [Math.min, Math.max].flatMap((most) => [0, 1].map((axis) => most(...points.map((point) => point[axis]))));

export const placeBounds = ({ polygon, centre, radius }) => boundsOf(polygon ?? [-radius, radius].map((offset) => centre.map((metres) => metres + offset)));
